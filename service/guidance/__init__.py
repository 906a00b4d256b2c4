"""How the measurements and the forecast stand against the legal triggers. The provinces decide; this only guides."""
