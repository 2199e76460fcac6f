"""What a method's predictions depend on. Results under two identities never share a curve."""

from typing import Any

from pydantic import BaseModel


class Identity(BaseModel):
    method: str
    revision: int
    weights: str | None = None  # their name, which is only for people to read
    weights_hash: str | None = None
    settings: dict[str, Any] = {}  # those that differ from the defaults, by dotted names

    def difference(self, new: "Identity") -> str | None:
        """In words, from the side of the older one."""
        if (self.method, self.revision) != (new.method, new.revision):
            return f"revision {self.revision} of {self.method}, not {new.revision} of {new.method}"
        if self.weights_hash != new.weights_hash:
            return f"the weights {self.weights} as they were then, not {new.weights}"
        for name in sorted({*self.settings, *new.settings}):
            before, now = (one.settings.get(name, "the default") for one in (self, new))
            if before != now:
                return f"{before} for {name}, not {now}"
        return None
