"""The probes. Each asks one question about a change, and answers it with findings."""
