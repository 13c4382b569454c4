//! Prints the modelled cost of small collectives as a table, or with `--svg` as a plot.

#[path = "../tests/simulated/measure.rs"]
mod measure;

use measure::{KINDS, cost, lower_bound};

const COLOURS: [&str; 7] =
    ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"];

fn main() {
    let sizes =
        (1..=14).flat_map(|power| [1 << power, 3 << (power - 1)]).filter(|&size| size <= 16_384);
    let sizes: Vec<usize> = sizes.collect();
    if std::env::args().any(|argument| argument == "--svg") {
        return plot(&sizes);
    }
    println!("microseconds, and in brackets the ratio to the lower bound\nranks {KINDS:?}");
    for size in sizes {
        let cell = |&kind| {
            let time = cost(kind, size, 1, 1) as f64;
            format!(" {:6.1} ({:.2})", time / 1000.0, time / lower_bound(kind, size) as f64)
        };
        println!("{size:5}{}", KINDS.iter().map(cell).collect::<String>());
    }
}

fn plot(sizes: &[usize]) {
    let x = |size: usize| 50.0 + ((size as f64).log2() - 1.0) * 36.0;
    let y = |ns: u64| 330.0 - ns as f64 * 0.008;
    let text = |x: f64, y: f64, anchor: &str, colour: &str, text: &str| {
        println!(
            r#"<text x="{x:.0}" y="{y:.0}" text-anchor="{anchor}" fill="{colour}">{text}</text>"#
        );
    };
    let line = |colour: &str, dashes: &str, time: &dyn Fn(usize) -> u64| {
        let points: String =
            sizes.iter().map(|&size| format!("{:.0},{:.0} ", x(size), y(time(size)))).collect();
        println!(
            r#"<polyline points="{}" fill="none" stroke="{colour}" stroke-dasharray="{dashes}"/>"#,
            points.trim_end()
        );
    };
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 380" font-family="sans-serif" font-size="12">"#
    );
    println!(r#"<rect width="720" height="380" fill="white"/>"#);
    text(
        50.0,
        20.0,
        "start",
        "black",
        "Modelled, not measured: microseconds for a collective of 8 bytes",
    );
    text(284.0, 370.0, "middle", "black", "ranks");
    for micros in (0..=35).step_by(5) {
        line("#dddddd", "none", &|_| micros * 1000);
        text(42.0, y(micros * 1000) + 4.0, "end", "black", &micros.to_string());
    }
    for size in (1..=7).map(|power| 1 << (2 * power)) {
        text(x(size), 348.0, "middle", "black", &size.to_string());
    }
    let legend = |row: usize, colour, name: &str| {
        text(535.0, 60.0 + 20.0 * row as f64, "start", colour, name)
    };
    for (row, (kind, colour)) in KINDS.into_iter().zip(COLOURS).enumerate() {
        line(colour, "none", &|size| cost(kind, size, 1, 1));
        legend(row, colour, kind.name());
    }
    line(COLOURS[6], "none", &|size| cost(mpi_coll::Kind::Allreduce, size, 32, 1));
    legend(6, COLOURS[6], "Allreduce, 32 ranks a host");
    for factor in [1, 2] {
        line("#777777", "4", &|size| factor * lower_bound(mpi_coll::Kind::Barrier, size));
    }
    legend(7, "#777777", "dashed: log2(P) messages,");
    legend(8, "#777777", "and twice that");
    println!("</svg>");
}
