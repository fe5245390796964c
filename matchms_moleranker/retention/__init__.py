"""The order in which structures leave a reversed-phase column, and how a run follows it."""
