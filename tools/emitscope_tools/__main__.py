import sys

from emitscope_tools.cli import main

sys.exit(main())
