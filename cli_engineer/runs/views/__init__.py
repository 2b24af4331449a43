"""Ways of reading a run's events: as a status, a cost, a log, a trace or a page. None of them changes the run."""
