"""From files to tidy tables of trials and of runs. Start with `trials`."""
