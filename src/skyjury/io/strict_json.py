"""JSON that any parser reads."""

import json
from typing import Any


def strict_json(content: Any) -> str:
    """NaN and the infinities become null, and what JSON has no type for becomes text."""
    return json.dumps(json.loads(json.dumps(content, default=str), parse_constant=lambda _: None), indent=2)
