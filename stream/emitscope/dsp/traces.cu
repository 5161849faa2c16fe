// The GPU side of traces.py. Each grid's y is the frame, and each frame's traces are one row of `traces`.

#define TRACE_BINS 4096
#define SLICES 4
#define CELL_LEVEL 30.0f
#define PATCH_LEVEL 8.5f
#define LEAST_POWER 1e-12f
#define CELL_ROWS 64

// Segments of `size` values that overlap by half, under a window that has a value for each.
extern "C" __global__ void window_segments(const float* __restrict__ values, const float* __restrict__ peaks,
                                           const float* __restrict__ window, float* __restrict__ segments,
                                           float* __restrict__ traces, int stride, int tiles, int length, int size) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    float peak = 0;
    for (int tile = 0; tile < tiles; ++tile) peak = fmaxf(peak, peaks[blockIdx.y * tiles + tile]);
    if (at == 0) traces[blockIdx.y * stride] = peak;
    const float value = values[(long long)blockIdx.y * length + at / size * (size / 2) + at % size];
    segments[(long long)blockIdx.y * gridDim.x * blockDim.x + at] = value / peak * window[at % size];
}

__device__ inline float power(float2 value) { return value.x * value.x + value.y * value.y; }

// A thread for each bin of each slice. A real segment's FFT has one value more, so segments lie `pitch` apart.
extern "C" __global__ void average_slices(const float2* __restrict__ spectra, float* __restrict__ averages, int stride,
                                          int count, int pitch) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, slice = at / TRACE_BINS;
    const int first = slice * count / SLICES, stop = (slice + 1) * count / SLICES;
    float sum = 0;
    for (int segment = first; segment < stop; ++segment)
        sum += power(spectra[((long long)blockIdx.y * count + segment) * pitch + at % TRACE_BINS]);
    averages[blockIdx.y * stride + at] = sum / (stop - first);
}

extern "C" __global__ void whiten(const float2* __restrict__ spectra, const float* __restrict__ averages,
                                  float2* __restrict__ whitened, int stride, int count, int pitch) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, bin = at % TRACE_BINS;
    float mean = LEAST_POWER;
    for (int slice = 0; slice < SLICES; ++slice) mean += averages[blockIdx.y * stride + slice * TRACE_BINS + bin] / SLICES;
    const float2 value = spectra[((long long)blockIdx.y * count + at / TRACE_BINS) * pitch + bin];
    const float gain = rsqrtf(mean);
    whitened[(long long)blockIdx.y * count * TRACE_BINS + at] = make_float2(value.x * gain, value.y * gain);
}

// Overlaps the `count` inverted segments, and cuts `total` values of short segments from the result.
extern "C" __global__ void window_overlapped(const float2* __restrict__ inverted, const float* __restrict__ window,
                                             float2* __restrict__ segments, int count, int total, int size) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= total) return;
    const int sample = at / size * (size / 2) + at % size;
    const float2* earlier = inverted + ((long long)blockIdx.y * count + sample / (TRACE_BINS / 2)) * TRACE_BINS + TRACE_BINS / 2;
    const float2 one = earlier[sample % (TRACE_BINS / 2)], other = earlier[TRACE_BINS / 2 + sample % (TRACE_BINS / 2)];
    const float gain = window[at % size];
    segments[(long long)blockIdx.y * total + at] = make_float2((one.x + other.x) * gain, (one.y + other.y) * gain);
}

// `maxima` start at 0. Floats that are not negative order as their bits do.
extern "C" __global__ void hold_maxima(const float2* __restrict__ spectra, int* maxima, int stride, int total,
                                       int size) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, segment = at / size, bin = at % size;
    const float2* own = spectra + (long long)blockIdx.y * total;
    if (at >= total || power(own[at]) <= PATCH_LEVEL) return;
    float sum = 0;
    for (int row = max(segment - 1, 0); row < min(segment + 2, total / size); ++row)
        for (int column = max(bin - 1, 0); column < min(bin + 2, size); ++column) sum += power(own[row * size + column]);
    const float height = fmaxf(power(own[at]) / CELL_LEVEL, sum / 9 / PATCH_LEVEL);
    atomicMax(maxima + blockIdx.y * stride + bin, __float_as_int(height));
}

// cells.row_objectness. A block has one row of one frame, and a thread one pair of cells.
extern "C" __global__ void hold_objectness(const float* __restrict__ cells, float* __restrict__ objectness, int stride,
                                           int tiles, int labels, int tile_values, int columns) {
    __shared__ float pairs[128];
    const int tile = blockIdx.y * tiles + 2 * threadIdx.x / columns, row = blockIdx.x;
    const float* logits = cells + (long long)tile * tile_values + row * columns + 2 * threadIdx.x % columns;
    float sum = 0;
    for (int label = 0; label < labels; ++label)
        for (int cell = 0; cell < 2; ++cell) sum += 1 / (1 + expf(-logits[label * CELL_ROWS * columns + cell]));
    pairs[threadIdx.x] = sum / 2;
    __syncthreads();
    if (threadIdx.x) return;
    float total = 0, highest = 0;
    for (int pair = 0; pair < blockDim.x; ++pair) total += pairs[pair], highest = fmaxf(highest, pairs[pair]);
    objectness[blockIdx.y * stride + row] = total / blockDim.x;
    objectness[blockIdx.y * stride + CELL_ROWS + row] = highest;
}
