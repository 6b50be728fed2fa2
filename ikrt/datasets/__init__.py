"""Files to arrays, labels and boxes."""
