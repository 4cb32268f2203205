//! bzip2 is cut into blocks by code of our own, so it is compared with what was packed.

use std::fs;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use sandbar_payload::ErrorKind::ArchiveInvalid;
use sandbar_payload::Shape;

use crate::fixtures::{Host, assert_fails, bzip2, noise};
use crate::generated::config;

/// A disk image may hold any bytes.
fn unpacked(packed: &[u8]) -> Result<Vec<u8>, sandbar_payload::Error> {
    let host = Host::new(Shape::Sysext);
    host.unpack(packed).map(|()| fs::read(host.path("image.raw")).unwrap())
}

/// A block's header has a bit for each byte value that occurs in it, so the values can spell a mark there.
#[test]
fn a_mark_inside_a_block_is_not_taken_for_its_end() {
    for mark in [0x3141_5926_5359_u64, 0x1772_4538_5090] {
        let values: Vec<u8> = (0..48).filter(|bit| mark >> (47 - bit) & 1 == 1).map(|bit| 64 + bit).collect();
        // No value comes four times in a row, which would add a count.
        let content: Vec<u8> = values.iter().copied().cycle().take(350_000).collect();
        assert!(unpacked(&bzip2(&content)).unwrap() == content);
    }
}

#[test]
fn a_block_may_unpack_to_far_more_than_a_pipe_holds() {
    let content = [b"x".repeat(20 << 20), noise(1, 200_000).into()].concat();
    assert!(unpacked(&bzip2(&content)).unwrap() == content);
}

#[test]
fn a_stream_that_lacks_its_end_is_refused() {
    let packed = bzip2(noise(1, 250_000).as_bytes());
    for cut in [1, 4, 10, 11, packed.len() / 2, packed.len() - 4] {
        assert_fails(unpacked(&packed[..packed.len() - cut]), ArchiveInvalid, "damaged or cut short");
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn streams_of_any_lengths_give_their_content(lengths in vec(prop_oneof![0..9_usize, 0..330_000_usize], 0..4)) {
        let parts: Vec<_> = lengths.iter().chain(&[1]).map(|length| noise(*length as u64, *length)).collect();
        let packed: Vec<u8> = parts.iter().flat_map(|part| bzip2(part.as_bytes())).collect();
        prop_assert!(unpacked(&packed).unwrap() == parts.concat().as_bytes());
    }

    #[test]
    fn a_flipped_bit_never_gives_other_content(at in any::<Index>(), bit in 0..8_u8) {
        let content = noise(2, 220_000);
        let mut packed = bzip2(content.as_bytes());
        *at.get_mut(&mut packed[4..]) ^= 1_u8 << bit;
        prop_assert!(unpacked(&packed).ok().is_none_or(|bytes| bytes == content.as_bytes()));
    }
}
