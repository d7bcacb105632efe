from .models import fit as fit
from .models import load as load
from .simulations import Simulations as Simulations
from .simulations import read_simulations as read_simulations
from .spectrum import Spectrum as Spectrum
from .spectrum import read_spectrum as read_spectrum
from .surrogate import Surrogate as Surrogate
