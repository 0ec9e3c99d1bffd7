"""Plan and run the stages of one media file. Reports events, and never prints."""
