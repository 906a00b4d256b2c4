"""Regional PM2.5 forecasts."""
