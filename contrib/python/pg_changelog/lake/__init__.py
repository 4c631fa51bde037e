"""The command `changelog-lake`. Its modules are not a public interface."""
