//! Keys that are numbers. Only the one plain spelling of each counts, so `007` is not `7`, and a
//! key always prints as it was read.

/// An unsigned integer of up to 64 bits.
#[inline]
pub fn parse_integer(key: &[u8]) -> Option<u64> {
    if matches!(key, [] | [b'0', _, ..]) || key.len() > 20 {
        return None;
    }
    // Nineteen digits cannot overflow.
    let (head, tail) = key.split_at(key.len().min(19));
    let digit = |byte: &u8| Some(u64::from(byte.wrapping_sub(b'0'))).filter(|&digit| digit < 10);
    let number = head.iter().try_fold(0, |number, byte| Some(number * 10 + digit(byte)?))?;
    tail.iter().try_fold(number, |number, byte| number.checked_mul(10)?.checked_add(digit(byte)?))
}

/// An IPv4 address, with its first part highest.
#[inline]
pub fn parse_address(key: &[u8]) -> Option<u32> {
    let (mut parts, mut address) = (key.split(|&byte| byte == b'.'), 0);
    for _ in 0..4 {
        address = address << 8 | u32::from(u8::try_from(parse_integer(parts.next()?)?).ok()?);
    }
    parts.next().is_none().then_some(address)
}

/// The inverse of [`parse_integer`].
#[inline]
pub fn write_integer(number: u64, output: &mut Vec<u8>) {
    output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// The inverse of [`parse_address`].
#[inline]
pub fn write_address(address: u32, output: &mut Vec<u8>) {
    for part in address.to_be_bytes() {
        write_integer(part.into(), output);
        output.push(b'.');
    }
    output.pop();
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn only_what_prints_back_is_a_number() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let number = rng.u64(..) >> rng.u32(..64);
            let mut key = match rng.u8(..3) {
                0 => Ipv4Addr::from_bits(rng.u32(..) & rng.u32(..)).to_string(),
                1 => (u128::from(u64::MAX) + rng.u128(..5) - 2).to_string(),
                _ => number.to_string(),
            };
            if rng.bool() {
                key.insert(
                    rng.usize(..=key.len()),
                    *rng.choice(&['0', '9', '.', ' ', '+', '/', ':']).unwrap(),
                );
            }
            let integer = key.parse::<u64>().ok().filter(|number| number.to_string() == key);
            let address = key.parse().ok().map(Ipv4Addr::to_bits);
            assert_eq!(
                (parse_integer(key.as_bytes()), parse_address(key.as_bytes())),
                (integer, address),
                "{key}"
            );

            let mut printed = Vec::new();
            integer.inspect(|&integer| write_integer(integer, &mut printed));
            address.inspect(|&address| write_address(address, &mut printed));
            assert!(printed == key.as_bytes() || integer.is_none() && address.is_none());
        }
    }
}
