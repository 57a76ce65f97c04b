//! Prints floating-point numbers as Java does, because consumers of Canal, Debezium and Maxwell expect that.

use super::Put;
use super::json::quoted;

pub fn float(out: &mut Vec<u8>, number: f32) {
    let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
    in_java_notation(out, zmij::Buffer::new().format(number), is_plain);
}

pub fn double(out: &mut Vec<u8>, number: f64) {
    let is_plain = number == 0.0 || (1e-3..1e7).contains(&number.abs());
    in_java_notation(out, zmij::Buffer::new().format(number), is_plain);
}

/// As a JSON value. JSON has no NaN or infinity, so these become strings, as Jackson writes them.
pub fn json_float(out: &mut Vec<u8>, number: f32) {
    if number.is_finite() {
        float(out, number);
    } else {
        json_double(out, number.into());
    }
}

pub fn json_double(out: &mut Vec<u8>, number: f64) {
    if number.is_finite() {
        double(out, number);
    } else {
        quoted(out, |out| double(out, number));
    }
}

/// `[1.0,2.5]`, from little-endian floats.
pub fn vector(out: &mut Vec<u8>, bytes: &[u8]) {
    list(out, bytes, float);
}

pub fn json_vector(out: &mut Vec<u8>, bytes: &[u8]) {
    list(out, bytes, json_float);
}

fn list(out: &mut Vec<u8>, bytes: &[u8], write: impl Fn(&mut Vec<u8>, f32)) {
    out.push(b'[');
    for element in bytes.as_chunks().0 {
        write(out, f32::from_le_bytes(*element));
        out.push(b',');
    }
    out.close_list(b']');
}

/// The library's plain notation equals Java's, but Java switches to an exponent sooner.
#[inline]
fn in_java_notation(out: &mut Vec<u8>, shortest: &str, is_plain: bool) {
    if is_plain {
        out.put(shortest);
    } else {
        scientific(out, shortest);
    }
}

fn scientific(out: &mut Vec<u8>, shortest: &str) {
    let unsigned = shortest.trim_start_matches('-');
    out.put(&shortest[..shortest.len() - unsigned.len()]);
    let (mantissa, exponent) = unsigned.split_once('e').unwrap_or((unsigned, "0"));
    let Some(first) = mantissa.find(|c| matches!(c, '1'..='9')) else {
        // A server stores neither, but a log file can hold any bits.
        return out.put(if unsigned == "inf" { "Infinity" } else { "NaN" });
    };
    let point = mantissa.find('.').unwrap_or(mantissa.len());
    let shift = point as i32 - first as i32 - i32::from(first < point);
    out.put([mantissa.as_bytes()[first], b'.']);
    match mantissa[first + 1..].trim_end_matches(['0', '.']) {
        "" => out.push(b'0'),
        digits => out.extend(digits.bytes().filter(|&byte| byte != b'.')),
    }
    out.push(b'E');
    out.put_int(exponent.parse().unwrap_or(0) + shift);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written<T>(write: fn(&mut Vec<u8>, T), number: T) -> String {
        let mut out = Vec::new();
        write(&mut out, number);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn notation_switches_where_javas_does() {
        let texts = "1.0 -0.0 0.001 1.0E-4 -1.25E-4 1234567.0 1.0E7 1.5E10 1.0E-7 3.4E38";
        for text in texts.split(' ') {
            assert_eq!(written(double, text.parse().unwrap()), text);
            assert_eq!(written(float, text.parse().unwrap()), text);
        }
        assert_eq!(written(double, 12345678.9), "1.23456789E7");
    }

    #[test]
    fn what_json_has_no_number_for_is_quoted() {
        let floats = [1.5, f32::NAN, f32::NEG_INFINITY].map(f32::to_le_bytes);
        assert_eq!(
            written(json_vector, floats.as_flattened()),
            r#"[1.5,"NaN","-Infinity"]"#
        );
        assert_eq!(written(json_double, f64::INFINITY), r#""Infinity""#);
    }

    #[test]
    fn the_digits_are_the_shortest_and_nearest() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let number = random.f64() * 10_f64.powi(random.i32(-20..20));
            let digits = |text: &str| {
                let mantissa = text.split(['e', 'E']).next().unwrap();
                mantissa.replace('.', "").trim_matches('0').to_owned()
            };
            let mut other = ryu::Buffer::new();
            assert_eq!(
                digits(&written(double, number)),
                digits(other.format(number))
            );
            let narrow = number as f32;
            assert_eq!(
                digits(&written(float, narrow)),
                digits(other.format(narrow))
            );
        }
    }

    #[test]
    fn every_number_reads_back_exactly() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let wide = f64::from_bits(random.u64(..));
            let narrow = f32::from_bits(random.u32(..));
            for wide in [wide, f64::from(narrow)]
                .into_iter()
                .filter(|n| n.is_finite())
            {
                assert_eq!(written(double, wide).parse(), Ok(wide));
            }
            if narrow.is_finite() {
                assert_eq!(written(float, narrow).parse(), Ok(narrow));
            }
        }
    }
}
