// The GPU side of lag_products.py. One thread for each (sequence, lag, block).

__device__ inline long long thread_index() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

extern "C" __global__ void sum_lag_products(const float2* __restrict__ sequences, float2* __restrict__ sums,
                                            long long total, int lags, int blocks, int length, int hop) {
    const long long index = thread_index();
    if (index >= total) return;
    // Neighbouring threads take neighbouring lags of one block, so that they read the same cache lines.
    const int lag = index % lags;
    const int block = index / lags % blocks;
    const long long sequence = index / lags / blocks;
    const float2* x = sequences + sequence * length;
    const int ahead = (lag + 1) / 2, behind = lag / 2;
    const int stop = min((block + 1) * hop, length - ahead);
    float2 sum = make_float2(0.0f, 0.0f);
    for (int n = max(block * hop, behind); n < stop; ++n) {
        const float2 late = x[n + ahead], early = x[n - behind];
        sum.x += late.x * early.x + late.y * early.y;
        sum.y += late.y * early.x - late.x * early.y;
    }
    sums[(sequence * lags + lag) * blocks + block] = sum;
}

extern "C" __global__ void smooth_lag_products(const float2* __restrict__ sums, const float* __restrict__ weights,
                                               float* __restrict__ smoothed, long long total, int lags, int blocks,
                                               int reach) {
    const long long index = thread_index();
    if (index >= total) return;
    const int block = index % blocks;
    const int lag = index / blocks % lags;
    const long long sequence = index / blocks / lags;
    const float2* row = sums + (index - block);
    const int stop = min(block + reach, blocks);
    float2 sum = make_float2(0.0f, 0.0f);
    for (int other = max(block - reach + 1, 0); other < stop; ++other) {
        const float weight = weights[(long long)lag * reach + abs(other - block)];
        sum.x += weight * row[other].x;
        sum.y += weight * row[other].y;
    }
    smoothed[(sequence * 2 * lags + lag) * blocks + block] = sum.x;
    smoothed[(sequence * 2 * lags + lags + lag) * blocks + block] = sum.y;
}
