"""Machines for tests to run on. See README.md."""
