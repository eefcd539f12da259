"""Helpers shared by the end-to-end and system tests."""
