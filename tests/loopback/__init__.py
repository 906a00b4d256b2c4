"""Stand-ins for AirKorea, KMA, Open-Meteo and NOAA that answer over real HTTP as those are documented to."""
