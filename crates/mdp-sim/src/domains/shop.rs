use mdp_core::{Branch, MdpBuilder, Next};

use crate::{Domain, SimError};

/// The states of [`shop`], by number.
pub const SHOP_PAGES: [&str; 7] = ["basket", "checkout", "home", "left", "paid", "product", "search"];
/// The actions of [`shop`], by number.
pub const SHOP_OFFERS: [&str; 3] = ["coupon", "nothing", "suggest"];

/// An invented web shop. A sale earns 40, and showing a coupon costs 2. Suggestions help visitors who are browsing and
/// distract those who are buying; a coupon is worth its cost only at the basket.
///
/// # Errors
/// None in practice.
pub fn shop() -> Result<Domain, SimError> {
    let [basket, checkout, home, left, paid, product, search] = [0, 1, 2, 3, 4, 5, 6];
    // Each page, the pages onward and back, and for each offer the chances of going there; the rest leave.
    let pages = [
        (home, search, home, [[0.55, 0.10], [0.50, 0.10], [0.65, 0.10]]),
        (search, product, home, [[0.60, 0.10], [0.55, 0.15], [0.75, 0.10]]),
        (product, basket, search, [[0.40, 0.30], [0.35, 0.30], [0.25, 0.55]]),
        (basket, checkout, product, [[0.80, 0.10], [0.50, 0.15], [0.35, 0.40]]),
        (checkout, paid, basket, [[0.82, 0.08], [0.80, 0.10], [0.55, 0.25]]),
    ];
    let mut builder = MdpBuilder::new();
    for (page, onward, back, offers) in pages {
        for (offer, [goes_on, goes_back]) in offers.into_iter().enumerate() {
            let leaves = (100.0_f64 * (1.0 - goes_on - goes_back)).round() / 100.0;
            for (to, probability) in [(onward, goes_on), (back, goes_back), (left, leaves)] {
                let next =
                    if to == paid || to == left { Next::Terminated(Some(to as u32)) } else { Next::State(to as u32) };
                let reward = 40.0 * f64::from(to == paid) - 2.0 * f64::from(offer == 0);
                builder.transition(page, offer).add(Branch { next, probability, reward });
            }
        }
    }
    Domain::starting(builder.build()?, |page| page == home)
}
