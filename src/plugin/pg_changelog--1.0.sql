\echo Use "CREATE EXTENSION pg_changelog" to load this file. \quit
