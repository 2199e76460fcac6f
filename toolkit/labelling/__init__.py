"""The commands that hand rows to a person: `suggest` and `audit`."""
