"""The scorer of a factor model, which SGD and ALS train."""
