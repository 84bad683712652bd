"""Parts of DALI's experimental API."""
