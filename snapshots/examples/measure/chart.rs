//! A chart of horizontal bars, as SVG. Bars start at zero, and each carries its value.

const COLOURS: [&str; 3] = ["#0969da", "#57606a", "#afb8c1"];
const WIDTH: usize = 720;
/// Where the bars start, and the length of the longest.
const LEFT: usize = 210;
const LONGEST: f64 = 440.0;
const TOP: usize = 68;
const BAR: usize = 16;

/// Each group has a label, and a value for each of the series.
pub fn bars<const N: usize>(
    title: &str,
    series: [&str; N],
    groups: &[(String, [f64; N])],
    show: impl Fn(f64) -> String,
) -> String {
    let pitch = N * BAR + 14;
    let height = TOP + groups.len() * pitch;
    let largest = groups.iter().flat_map(|group| group.1).fold(f64::MIN_POSITIVE, f64::max);
    let mut lines = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" font-family="sans-serif" font-size="12">"#
        ),
        format!(r#"<rect width="{WIDTH}" height="{height}" fill="white"/>"#),
        format!(r#"<text x="16" y="26" font-size="16" font-weight="bold">{title}</text>"#),
    ];
    let mut x = LEFT;
    for (name, colour) in series.iter().zip(COLOURS) {
        lines.push(format!(r#"<rect x="{x}" y="42" width="12" height="12" fill="{colour}"/>"#));
        lines.push(format!(r#"<text x="{}" y="52">{name}</text>"#, x + 17));
        x += 40 + 7 * name.len();
    }
    for (top, (label, values)) in (TOP..).step_by(pitch).zip(groups) {
        lines.push(format!(r#"<text x="{}" y="{}" text-anchor="end">{label}</text>"#, LEFT - 10, top + BAR + 11));
        for ((y, &value), colour) in (top..).step_by(BAR).zip(values).zip(COLOURS) {
            let length = (LONGEST * value / largest).ceil() as usize;
            lines.push(format!(r#"<rect x="{LEFT}" y="{y}" width="{length}" height="{}" fill="{colour}"/>"#, BAR - 2));
            lines.push(format!(r#"<text x="{}" y="{}">{}</text>"#, LEFT + length + 5, y + 11, show(value)));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
