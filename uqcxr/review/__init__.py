"""The worklist, its verdicts and its exports."""
