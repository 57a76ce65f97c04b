//! Which DDL makes towpath copy a table again, and what a copy of some rows leaves alone.

use super::Pair;
use crate::support::Flavor;

#[test]
fn only_a_nondeterministic_default_copies_the_table_again() {
    let pair = Pair::start(Flavor::MariaDb, Flavor::MariaDb);
    let link = pair.begin(&[]);
    link.replay("CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1), (2)");
    let copies_again = |sql: &str| {
        // A copy restores the row that only the target has lost.
        pair.target.sql("DELETE FROM shop.users WHERE id = 2");
        pair.write(sql);
        link.catch_up();
        let lost_row = "SELECT 1 FROM shop.users WHERE id = 2";
        let rows = pair.target.conn().try_bytes(lost_row);
        !rows.expect("read the target").is_empty()
    };
    assert!(!copies_again(
        "ALTER TABLE users ADD brand INT DEFAULT (id + 1) COMMENT 'not UUID()'"
    ));
    assert!(copies_again(
        "ALTER TABLE users ADD token CHAR(36) DEFAULT (UUID())"
    ));
    pair.assert_equal();
    a_copy_of_some_rows_keeps_the_others(&pair);
}

fn a_copy_of_some_rows_keeps_the_others(pair: &Pair) {
    let link = pair.begin(&[]);
    link.replay(
        "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 0), (2, 0), (3, 0);
         CREATE TABLE no_key SELECT * FROM t; CREATE TABLE loses_key LIKE t; INSERT INTO loses_key SELECT * FROM t",
    );
    let order = |table| link.command(&["backfill", "--where=id > 1", table]).run();
    order("shop.no_key").exits_with(1, &["has no key", "without --where"]);
    pair.target.sql("DELETE FROM shop.t WHERE id > 1");
    order("shop.t").success();
    order("shop.loses_key").success();
    // The update is of a row that only the copy brings back.
    pair.write("UPDATE t SET v = 1 WHERE id = 2; ALTER TABLE loses_key DROP PRIMARY KEY");
    link.run(&[])
        .exits_with(0, &["not applied to shop.loses_key"]);
    pair.assert_equal();
}
