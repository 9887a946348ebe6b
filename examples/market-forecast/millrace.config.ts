// Downloads from Yahoo and Binance that may run at once, over all DAGs and runs.
export default { pools: { market_data: 2 } };
