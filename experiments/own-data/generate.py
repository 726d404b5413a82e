"""Writes the sample data beside this file. It is all made up: no plant was measured, and no shape photographed."""

import csv
import random
import struct
import zlib
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).parent
# The mean height in cm and leaf length in mm, and the likeliest soil.
SPECIES = {"fern": (42, 31, "peat"), "moss": (24, 18, "clay"), "reed": (66, 22, "sand")}
SHAPES: dict[str, Callable[[float, float], bool]] = {
    "cross": lambda x, y: min(abs(x), abs(y)) < 0.25 and max(abs(x), abs(y)) < 1,
    "disc": lambda x, y: x * x + y * y < 1,
    "frame": lambda x, y: 0.6 < max(abs(x), abs(y)) < 1,
}


def write_plants(name: str, ids: range, with_species: bool) -> None:
    with (HERE / name).open("w", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["id", "height", "leaf_length", "soil", "species"][: 5 if with_species else 4])
        for number in ids:
            species, (height, leaf, soil) = random.choice(list(SPECIES.items()))
            row = [
                f"P{number}",
                f"{random.gauss(height, 7):.1f}",
                f"{random.gauss(leaf, 4):.1f}" if random.random() > 0.05 else "",
                random.choice([soil, soil, "clay", "peat", "sand"]),
            ]
            table.writerow([*row, species] if with_species else row)


def write_shape(path: Path, is_inside: Callable[[float, float], bool]) -> None:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    side = random.randint(24, 40)
    radius = side * random.uniform(0.25, 0.4)
    left, top = (side * random.uniform(0.4, 0.6) for _ in range(2))
    ink = bytes(random.randint(120, 255) for _ in range(3))
    rows = (
        b"\0" + b"".join(ink if is_inside((x - left) / radius, (y - top) / radius) else bytes(3) for x in range(side))
        for y in range(side)
    )
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"".join(rows))) + chunk(b"IEND", b"")
    )


def main() -> None:
    random.seed(0)
    write_plants("plants.csv", range(1, 301), with_species=True)
    write_plants("new-plants.csv", range(301, 311), with_species=False)
    for name, is_inside in SHAPES.items():
        for number in range(20):
            write_shape(HERE / "shapes" / name / f"{number:02}.png", is_inside)


if __name__ == "__main__":
    main()
