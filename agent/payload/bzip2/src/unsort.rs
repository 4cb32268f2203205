//! Undoing the Burrows-Wheeler transform.
//!
//! Each place names the next, in an array too large for a core's cache. So the chain is cut into stretches, which are
//! walked side by side, so that their reads overlap, and joined afterwards.

use std::ops::Range;

/// A stretch starts at each multiple of this, and where the text does.
const SPACING: usize = 1024;
const LANES: usize = 16;

#[derive(Clone, Default)]
struct Stretch {
    lane: usize,
    bytes: Range<usize>,
    next: usize,
}

#[derive(Default)]
struct Lane {
    /// `None` once there is none left to walk.
    stretch: Option<usize>,
    place: usize,
    bytes: Vec<u8>,
}

pub fn unsort(mut sorted: Vec<u8>, origin: usize) -> Option<Vec<u8>> {
    let (length, links) = (sorted.len(), links(&sorted));
    let first = (*links.get(origin)? >> 8) as usize;
    let regular = length.div_ceil(SPACING);
    let stretch_at = |place: usize| match place % SPACING {
        0 => Some(place / SPACING),
        _ => (place == first).then_some(regular),
    };
    let mut stretches = vec![Stretch::default(); regular + 1];
    let mut starts = (0..length).step_by(SPACING).chain((stretch_at(first) == Some(regular)).then_some(first));
    let mut lanes: [Lane; LANES] = Default::default();
    let mut begin = |lane: &mut Lane, number: usize, stretches: &mut [Stretch]| {
        (lane.stretch, lane.place) = starts.next().map_or((None, 0), |place| (stretch_at(place), place));
        if let Some(stretch) = lane.stretch {
            stretches[stretch] = Stretch { lane: number, bytes: lane.bytes.len()..0, next: 0 };
        }
    };
    for (number, lane) in lanes.iter_mut().enumerate() {
        lane.bytes.reserve(length / LANES + 8 * SPACING);
        begin(lane, number, &mut stretches);
    }
    // The links are a permutation, so each walk ends, at the latest where it began.
    while lanes.iter().any(|lane| lane.stretch.is_some()) {
        for (number, lane) in lanes.iter_mut().enumerate() {
            let Some(stretch) = lane.stretch else { continue };
            let link = links[lane.place];
            lane.bytes.push(link.to_le_bytes()[0]);
            lane.place = (link >> 8) as usize;
            if let Some(next) = stretch_at(lane.place) {
                (stretches[stretch].bytes.end, stretches[stretch].next) = (lane.bytes.len(), next);
                begin(lane, number, &mut stretches);
            }
        }
    }

    // A text that repeats itself has a shorter cycle, which is then walked again.
    sorted.clear();
    let mut stretch = &stretches[stretch_at(first)?];
    while sorted.len() < length {
        let bytes = &lanes[stretch.lane].bytes[stretch.bytes.clone()];
        sorted.extend_from_slice(&bytes[..bytes.len().min(length - sorted.len())]);
        stretch = &stretches[stretch.next];
    }
    Some(sorted)
}

/// For each place, its byte, and above that the place of the text's next byte.
fn links(sorted: &[u8]) -> Vec<u32> {
    let mut free = [0; 256];
    for byte in sorted {
        free[usize::from(*byte)] += 1;
    }
    free.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
    let mut links: Vec<_> = sorted.iter().map(|byte| u32::from(*byte)).collect();
    for (place, byte) in (0..).zip(sorted) {
        let slot = &mut free[usize::from(*byte)];
        links[*slot] |= place << 8;
        *slot += 1;
    }
    links
}
