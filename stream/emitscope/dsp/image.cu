// The GPU side of image.py, for a batch of whole tiles. analysis/gpu/chain.py launches these in turn, with cuFFT between them.

#define TILE 262144
#define OVERLAP 16384
#define EDGE_RAMP 96
#define ROWS 512
#define BANDS 32
#define BAND_ROWS 16
#define HOP 32
#define LAGS 16
#define REACH 4
#define FLOOR_ROWS 4
#define FLOOR_COLUMNS 8
#define FLOORS (ROWS / FLOOR_ROWS)
#define MEDIAN_REACH 6
#define SMALLEST 1.17549435e-38f

// `components` is 1 for real samples and 2 for complex ones. Each grid's y is the tile, of which a frame has `tiles`.

// The formats are those of samples.RAW_COMPONENTS, in order.
extern "C" __global__ void decode(const void* __restrict__ raw, float* __restrict__ values, int format, int count) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count) return;
    values[at] = format == 0   ? ((const float*)raw)[at]
                 : format == 1 ? ((const short*)raw)[at] / 32768.0f
                 : format == 2 ? ((const signed char*)raw)[at] / 128.0f
                               : (((const unsigned char*)raw)[at] - 127.5f) / 128.0f;
}

__device__ inline const float* tile_values(const float* values, int tiles, int components) {
    const long long frame = blockIdx.y / tiles, step = TILE - OVERLAP;
    return values + (frame * (tiles * step + OVERLAP) + blockIdx.y % tiles * step) * components;
}

// `peaks` start at 0. Floats that are not negative order as their bits do.
extern "C" __global__ void find_peaks(const float* __restrict__ values, int* peaks, int tiles, int components) {
    const float* own = tile_values(values, tiles, components);
    float peak = SMALLEST;
    for (int at = blockIdx.x * blockDim.x + threadIdx.x; at < TILE * components; at += gridDim.x * blockDim.x)
        peak = fmaxf(peak, fabsf(own[at]));
    for (int lanes = 16; lanes; lanes /= 2) peak = fmaxf(peak, __shfl_xor_sync(0xffffffff, peak, lanes));
    if (threadIdx.x % 32 == 0) atomicMax(peaks + blockIdx.y, __float_as_int(peak));
}

// Scaled and faded, so that their FFT is the cyclic means from the lowest frequency up.
extern "C" __global__ void fill_tiles(const float* __restrict__ values, const float* __restrict__ peaks,
                                      const float* __restrict__ ramp, float* __restrict__ filled, int tiles,
                                      int components) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x, sample = at / components;
    const int from_end = min(sample, TILE - 1 - sample);
    const float sign = components == 2 && sample % 2 ? -1.0f : 1.0f, fade = from_end < EDGE_RAMP ? ramp[from_end] : 1;
    const float value = tile_values(values, tiles, components)[at] / peaks[blockIdx.y];
    filled[(long long)blockIdx.y * TILE * components + at] = value * (sign * fade / TILE);
}

// A real tile's FFT has one more value than its means, so tiles lie `stride` apart.
extern "C" __global__ void taper_bands(const float2* __restrict__ means, const float* __restrict__ taper,
                                       float2* __restrict__ bands, int stride, int components) {
    const int count = TILE / 2 * components, length = 2 * count / BANDS;
    const int at = blockIdx.x * blockDim.x + threadIdx.x, offset = at % length;
    const int source = at / length * (length / 2) + offset - length / 4;
    const float gain = components == 2 || (source >= 0 && source < count) ? taper[offset] : 0;
    const float2 mean = means[(long long)blockIdx.y * stride + (source + count) % count];
    bands[(long long)blockIdx.y * 2 * count + at] = make_float2(mean.x * gain, mean.y * gain);
}

#define HALO (REACH - 1)
#define SPAN 32
#define LEAD (HOP / 2)
#define STAGED (SPAN * HOP + 2 * LEAD)

// Neighbouring threads read samples a hop apart, which would otherwise share a bank.
__device__ inline int skewed(int index) { return index + index / HOP; }

// Both planes' powers. A block has SPAN columns of one band, and writes those that have their neighbours in it.
// Its threads are (column, lag) and then (column, row). The grid's z is the band.
extern "C" __global__ void draw_bands(const float2* __restrict__ bands, const float* __restrict__ weights,
                                      const float* __restrict__ to_rows, const float* __restrict__ window,
                                      const float2* __restrict__ turns, float* __restrict__ planes, int columns) {
    __shared__ float2 staged[STAGED + STAGED / HOP + 1], sums[LAGS][SPAN], smoothed[LAGS][SPAN];
    const int local = threadIdx.x, lag = threadIdx.y, row = threadIdx.y, length = columns * HOP;
    const int first = blockIdx.x * (SPAN - 2 * HALO) - HALO, column = first + local;
    const float2* band = bands + ((long long)blockIdx.y * BANDS + blockIdx.z) * length;
    for (int index = lag * SPAN + local; index < STAGED; index += LAGS * SPAN) {
        const int sample = first * HOP - LEAD + index;
        staged[skewed(index)] = sample >= 0 && sample < length ? band[sample] : make_float2(0, 0);
    }
    __syncthreads();

    float2 sum = make_float2(0, 0);
    for (int phase = 0; phase < HOP; ++phase) {
        const int index = LEAD + local * HOP + phase;
        const float2 late = staged[skewed(index + (lag + 1) / 2)], early = staged[skewed(index - lag / 2)];
        sum.x += late.x * early.x + late.y * early.y;
        sum.y += late.y * early.x - late.x * early.y;
    }
    sums[lag][local] = sum;
    __syncthreads();

    const bool written = local >= HALO && local < SPAN - HALO && column < columns;
    sum = make_float2(0, 0);
    for (int away = -HALO; written && away <= HALO; ++away) {
        const float weight = weights[lag * REACH + abs(away)];
        sum.x += weight * sums[lag][local + away].x;
        sum.y += weight * sums[lag][local + away].y;
    }
    smoothed[lag][local] = sum;
    __syncthreads();
    if (!written) return;

    float distribution = 0;
    for (int each = 0; each < LAGS; ++each)
        distribution += to_rows[2 * row * LAGS + each] * smoothed[each][local].x +
                        to_rows[(2 * row + 1) * LAGS + each] * smoothed[each][local].y;
    sum = make_float2(0, 0);
    for (int tap = 0; tap < 2 * HOP; ++tap) {
        const float2 sample = staged[skewed(local * HOP + tap)], turn = turns[tap * (HOP / 4 + row) % HOP];
        sum.x += window[tap] * (sample.x * turn.x - sample.y * turn.y);
        sum.y += window[tap] * (sample.x * turn.y + sample.y * turn.x);
    }
    float* pixel = planes + ((long long)blockIdx.y * 2 * ROWS + blockIdx.z * BAND_ROWS + row) * columns + column;
    pixel[0] = distribution;
    pixel[ROWS * columns] = sum.x * sum.x + sum.y * sum.y;
}

// Whether values[own] is the one of that rank. Equal values rank by their places.
__device__ inline bool has_rank(const float* values, int count, int own, int rank) {
    for (int other = 0; other < count; ++other)
        rank -= values[other] < values[own] || (values[other] == values[own] && other < own);
    return rank == 0;
}

// image_floor.py along time. A block has one group of rows, and a thread one group of columns.
extern "C" __global__ void find_quiet_levels(const float* __restrict__ planes, float* __restrict__ quiet, int* loudest,
                                             float expected, int columns) {
    __shared__ float levels[ROWS / FLOOR_COLUMNS];
    const float* rows = planes + (((long long)blockIdx.y * 2 + 1) * ROWS + blockIdx.x * FLOOR_ROWS) * columns;
    float sum = 0;
    for (int row = 0; row < FLOOR_ROWS; ++row)
        for (int column = 0; column < FLOOR_COLUMNS; ++column)
            sum += rows[row * columns + threadIdx.x * FLOOR_COLUMNS + column];
    const float level = levels[threadIdx.x] = sum / (FLOOR_ROWS * FLOOR_COLUMNS);
    __syncthreads();
    if (has_rank(levels, blockDim.x, threadIdx.x, (blockDim.x - 1) / 4))
        quiet[blockIdx.y * FLOORS + blockIdx.x] = level / expected;
    if (has_rank(levels, blockDim.x, threadIdx.x, blockDim.x - 1)) atomicMax(loudest + blockIdx.y, __float_as_int(level));
}

// image_floor.py across frequency, a thread for each group of rows. After a tile's floors comes its usual one.
extern "C" __global__ void smooth_floors(const float* __restrict__ quiet, const float* __restrict__ loudest,
                                         float* __restrict__ floors, float dynamic_range) {
    __shared__ float smooth[FLOORS];
    float near[2 * MEDIAN_REACH + 1], median = 0;
    for (int index = 0; index <= 2 * MEDIAN_REACH; ++index) {
        const int mirrored = abs((int)threadIdx.x + index - MEDIAN_REACH);
        near[index] = quiet[blockIdx.y * FLOORS + min(mirrored, 2 * (FLOORS - 1) - mirrored)];
    }
    for (int index = 0; index <= 2 * MEDIAN_REACH; ++index)
        if (has_rank(near, 2 * MEDIAN_REACH + 1, index, MEDIAN_REACH)) median = near[index];
    float* own = floors + blockIdx.y * (FLOORS + 1);
    own[threadIdx.x] = smooth[threadIdx.x] = fmaxf(median, loudest[blockIdx.y] / dynamic_range + 1e-20f);
    __syncthreads();
    if (has_rank(smooth, FLOORS, threadIdx.x, FLOORS / 4)) own[FLOORS] = smooth[threadIdx.x];
}

extern "C" __global__ void compress_planes(float* __restrict__ planes, const float* __restrict__ floors, int columns) {
    const int at = blockIdx.x * blockDim.x + threadIdx.x;
    const float* own = floors + blockIdx.y * (FLOORS + 1);
    float* pixel = planes + (long long)blockIdx.y * 2 * ROWS * columns + at;
    pixel[0] = asinhf(pixel[0] / own[at / columns / FLOOR_ROWS] - 1) / 2;
    pixel[ROWS * columns] = logf(pixel[ROWS * columns] / own[FLOORS] + 0.5f) / 4;
}
