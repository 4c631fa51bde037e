"""A second decoder of format 1, written from formats/frames.md and formats/jsonl.md alone.

It shows that those pages are enough, so it must never borrow from the C code. It holds its whole
input in memory, and checks only what it needs in order to decode.
"""
