"""Harms one stored file at a time, and checks what a start then serves."""
