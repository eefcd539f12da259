"""Machines for tests to run on. See docs/rigs.md."""
