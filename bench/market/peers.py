"""Times XGBoost and TA-Lib on the arrays that compare.ts wrote. Prints one JSON object, in CPU seconds."""
import json
import sys
import time
from pathlib import Path

import numpy
import talib
import xgboost

folder = Path(sys.argv[1])
request = json.loads(sys.argv[2])


def load(name):
    return numpy.fromfile(folder / name)


def timed(work):
    start = time.process_time()
    result = work()
    return time.process_time() - start, result


def trees():
    rows, options = request["rows"], request["options"]
    labels = load("labels")
    features = load("features").reshape(len(labels), -1)
    params = {
        "objective": {"squared": "reg:squarederror", "logistic": "binary:logistic"}[request["objective"]],
        "tree_method": "hist",
        "nthread": 1,
        "max_depth": options["depth"],
        "eta": options["learningRate"],
        "max_bin": options["bins"],
        "lambda": options["penalty"],
        "min_child_weight": options["minLeafWeight"],
    }

    def train():
        matrix = xgboost.QuantileDMatrix(features[:rows], labels[:rows], nthread=1, max_bin=options["bins"])
        return xgboost.train(params, matrix, options["trees"])

    seconds, model = timed(train)
    model.inplace_predict(features[rows:]).astype(numpy.float64).tofile(folder / "predictions")
    return {"seconds": seconds}


def indicators():
    high, low, close, volume = map(load, ["high", "low", "close", "volume"])
    calls = {
        "sma": lambda: talib.SMA(close, 20),
        "ema": lambda: talib.EMA(close, 12),
        "rsi": lambda: talib.RSI(close, 14),
        "macd": lambda: talib.MACD(close, 12, 26, 9)[0],
        "bollinger": lambda: talib.BBANDS(close, 20, 2, 2)[0],
        "atr": lambda: talib.ATR(high, low, close, 14),
        "adx": lambda: talib.ADX(high, low, close, 14),
        "stochastic": lambda: talib.STOCH(high, low, close, 14, 3, 0, 3, 0)[0],
        "obv": lambda: talib.OBV(close, volume),
        "roc": lambda: talib.ROC(close, 10),
        "cci": lambda: talib.CCI(high, low, close, 20),
        "mfi": lambda: talib.MFI(high, low, close, volume, 14),
        "williamsR": lambda: talib.WILLR(high, low, close, 14),
    }
    for name, call in calls.items():
        call().tofile(folder / name)
    return {name: min(timed(call)[0] for _ in range(request["repeat"])) for name, call in calls.items()}


print(json.dumps({"trees": trees, "indicators": indicators}[request["job"]]()))
