import sys

from driftgauge.cli import main

sys.exit(main())
