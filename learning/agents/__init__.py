"""The learners, one family to a file. `model_free` is the simplest."""
