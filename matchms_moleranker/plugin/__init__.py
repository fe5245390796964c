"""Hooks for plugins, and this package as a plugin for matchms."""
