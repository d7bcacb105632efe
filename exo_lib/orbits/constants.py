"""Constants of the orbit model, from the IAU's nominal solar mass parameter and au."""

import math

#: Days that a body takes to circle one solar mass at 1 au.
PERIOD_DAYS = 365.2568983840419
#: The gravitational constant, in au³ per solar mass per day².
GRAVITY = (2 * math.pi / PERIOD_DAYS) ** 2
#: One au a day, in km/s.
AU_PER_DAY = 149597870.7 / 86400
#: Days in a Julian year.
YEAR = 365.25
#: Jupiter's mass in solar masses.
JUPITER = 1.2668653e17 / 1.3271244e20
#: The default date (MJD) from which ``tau`` counts: 1 January 2020.
TAU_EPOCH = 58849.0
