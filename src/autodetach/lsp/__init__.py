"""The language server: `server` speaks the protocol, `schedule` decides when `checks` run."""
