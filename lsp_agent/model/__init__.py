"""The model service: streaming, retries, limits, prices, token counts."""
