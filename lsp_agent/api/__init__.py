"""The types that front ends and the agent exchange: requests, events and status. No logic."""
