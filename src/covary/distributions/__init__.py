"""Joint distributions: one contract and its families."""
