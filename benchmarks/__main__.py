import argparse

from benchmarks.figures import BENCHMARKS, Figure


def line(figure: Figure) -> str:
    verdict = ""
    if figure.at_least or figure.at_most:
        target = f"≥ {figure.at_least}" if figure.at_least else f"≤ {figure.at_most}"
        verdict = f"{target:7}{'met' if figure.met else 'MISSED'}"
    floor = f"{figure.floor:7.1f} {figure.floor_name}"
    return f"{figure.name:48}{figure.value:7.1f}  {floor:32}{figure.ratio:5.2f}  {verdict}"


parser = argparse.ArgumentParser(description="Measure navi beside floors from the same run.")
parser.add_argument("names", nargs="*", help=f"any of: {', '.join(BENCHMARKS)}")
names = parser.parse_args().names or [*BENCHMARKS]
if unknown := set(names) - set(BENCHMARKS):
    parser.error(f"no such benchmark: {', '.join(unknown)}")

print(f"{'Figure':48}{'navi':>7}  {'against':>7}{'':25}ratio  target")
for name in names:
    for figure in BENCHMARKS[name]():
        print(line(figure), flush=True)
