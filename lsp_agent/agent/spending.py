"""The spending cap."""

import json

from lsp_agent.agent.project import Project
from lsp_agent.model import prices
from lsp_agent.system.errors import UserError


class OverBudget(UserError):
    """No more requests may be sent under the cap."""


def check_cap(project: Project, spent: float, model: str) -> None:
    """Raises `OverBudget` if the cap is reached, or would not notice what this model costs."""
    settings = project.settings.current()
    if (cap := settings.max_budget_usd) is None:
        return
    if spent >= cap:
        remedy = "Raise maxBudgetUsd or --max-budget-usd to go on."
        raise OverBudget(f"Stopped at the spending cap of ${cap:g}. {remedy}")
    if prices.is_known(model, settings.models) or project.client.runs_here(model):
        return
    example = json.dumps({"overrides": {model: {"input": 4, "output": 20, "cacheRead": 0.2}}})
    raise OverBudget(
        f"The spending cap of ${cap:g} cannot be enforced: {model} has no known price, so nothing was "
        "sent to it. Give its price in your settings, in USD a million tokens (0 if it is free): "
        f'"modelPricing": {example}'
    )
