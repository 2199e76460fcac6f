"""Reading a run folder as a user would."""

import pandas as pd


def table(run, name):
    return pd.read_csv(run.folder / f"{name}.csv", dtype=str, keep_default_na=False)


def predictions(run):
    names = sorted(path.stem for path in run.folder.glob("predictions/*.csv"))
    assert names
    return {name: table(run, f"predictions/{name}")["prediction"].tolist() for name in names}
