"""Structures that no database holds: a decoder writes them, edits refine them, and the evidence ranks them."""
