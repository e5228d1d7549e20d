"""Searches and measurements on recorded samples."""
