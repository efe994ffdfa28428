"""Run a benchmark. `python tools/benchmark.py NAME --help` gives its options.

To add one, put a module in tools/benchmarks/. The first line of its docstring is shown in this list, and
its `main(parser)` adds its options to the parser, parses them and prints its figures.
"""

import argparse
import importlib
import pkgutil
import sys
from pathlib import Path
from types import ModuleType

TOOLS = Path(__file__).resolve().parent
sys.path.append(str(TOOLS.parent / "lab"))

NAMES = [module.name.replace("_", "-") for module in pkgutil.iter_modules([str(TOOLS / "benchmarks")])]


def load(name: str) -> ModuleType:
    return importlib.import_module(f"benchmarks.{name.replace('-', '_')}")


def main() -> None:
    plain = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        usage="%(prog)s NAME [OPTION ...]", description=__doc__, formatter_class=plain, add_help=False
    )
    name = sys.argv.pop(1) if sys.argv[1:] else "--help"
    if name in ("-h", "--help"):
        parser.epilog = "\n".join(f"  {each:<11} {load(each).__doc__.splitlines()[0]}" for each in NAMES)
        parser.print_help()
    elif name in NAMES:
        benchmark = load(name)
        program = f"{parser.prog} {name}"
        benchmark.main(argparse.ArgumentParser(program, description=benchmark.__doc__, formatter_class=plain))
    else:
        parser.error(f"there is no benchmark named {name!r}; there are {', '.join(NAMES)}")


if __name__ == "__main__":
    main()
