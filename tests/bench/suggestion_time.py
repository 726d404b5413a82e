"""The slowest of a sweep's first 1,000 suggestions, in eight parameters."""

import ask_tell
from problems import Params, real

SPACE = {f"x{index}": real(0, 1) for index in range(8)}
SWEEPS = {
    "tpe": {"method": "tpe"},
    "auto": {"method": "auto"},
    "gp": {"method": "gp"},
    "auto, two objectives and a constraint": {
        "method": "auto",
        "monitor": ["loss", "latency"],
        "constraints": "size < 0.8",
    },
}


def scores(params: Params) -> dict[str, list[float]]:
    loss = sum((value - 0.3) ** 2 for value in params.values())
    return {"loss": [loss], "latency": [params["x0"]], "size": [params["x1"] + params["x2"]]}


def main() -> None:
    for name, settings in SWEEPS.items():
        ending = ask_tell.run(ask_tell.Sweep({"trials": 1000, **settings}, SPACE, scores)).ending
        print(f"{name}: {1000 * ending['slowest']:.0f} ms", flush=True)


if __name__ == "__main__":
    main()
