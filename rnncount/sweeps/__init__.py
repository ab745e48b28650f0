"""Many runs of any task: over seeds and settings, on local processes or a cluster."""
