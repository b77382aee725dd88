"""Questions put to the trace of a run."""
