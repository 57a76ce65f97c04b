//! Filters, grants on a part of the server, keys and cascades.

use super::{GRANTS, Setup, Target, account};
use crate::support::{Flavor, Server};

pub fn grants_on_a_part(server: &mut Server) {
    server.sql(
        "CREATE DATABASE crm_1; CREATE TABLE crm_1.a (id INT PRIMARY KEY, x INT); CREATE TABLE crm_1.b LIKE crm_1.a",
    );
    let with = |server: &Server, grant: &str, includes: &[&str]| {
        let replication = "GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc";
        account(server, &format!("{replication}; GRANT {grant} TO cdc"));
        let flags: Vec<_> = includes
            .iter()
            .flat_map(|pattern| ["--include", pattern])
            .collect();
        Setup::new(&server.url_for("cdc"), &flags)
    };
    let wildcard = r"SELECT ON `crm\_%`.*";
    with(server, wildcard, &[r"CRM_1\..*"]).assert_clean();
    let (setup, mut locker) = (
        with(server, "SELECT ON crm_1.a", &[r"crm_1\.a"]),
        server.conn(),
    );
    locker.sql("LOCK TABLES crm_1.a WRITE");
    setup.finds("ok", "select", "granted");
    locker.sql("UNLOCK TABLES");
    setup.assert_clean();
    for (grant, includes, problem) in [
        (
            wildcard,
            &[r"crm_\d+\..*", r"shop\.t"][..],
            ("failure", "select", "`shop`.*"),
        ),
        (wildcard, &[], ("warning", "select", "*.*")),
        (
            "SELECT ON crm_1.a",
            &[r"crm_1\..*"],
            ("warning", "select", "`crm_1`.*"),
        ),
        (
            "SELECT (id) ON crm_1.a",
            &[r"crm_1\.a"],
            ("failure", "select", "`crm_1`.`a`"),
        ),
    ] {
        let mut setup = with(server, grant, includes);
        setup.mends(problem, Target::Server(server));
        setup.assert_clean();
    }
    if ![Flavor::Mysql57, Flavor::MariaDb].contains(&server.flavor()) {
        server.sql("SET GLOBAL partial_revokes = ON");
        let mut setup = with(server, "SELECT ON *.*", &[]);
        server.sql("REVOKE SELECT ON crm_1.* FROM cdc");
        setup.mends(("failure", "select", "`crm_1`.*"), Target::Server(server));
    }
    server.sql("DROP DATABASE crm_1");
}

pub fn filters_keys_and_cascades(server: &mut Server) {
    account(server, &format!("GRANT {GRANTS} ON *.* TO cdc"));
    server.sql(
        "CREATE DATABASE odd; USE odd;
        CREATE TABLE `no ``key` (row_id INT);
        CREATE TABLE has_unique (a INT NOT NULL, b INT NOT NULL, UNIQUE (b, a));
        CREATE TABLE has_prefix (t TEXT NOT NULL, UNIQUE (t(20)));
        CREATE TABLE has_counter (n INT AUTO_INCREMENT, KEY (n));
        CREATE TABLE parent (id INT PRIMARY KEY);
        CREATE TABLE plain (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES parent (id));
        CREATE TABLE child (id INT PRIMARY KEY, a INT, b INT,
            FOREIGN KEY (a) REFERENCES parent (id) ON DELETE CASCADE,
            CONSTRAINT `b (``x)` FOREIGN KEY (b) REFERENCES shop.t (id) ON UPDATE SET NULL)",
    );
    let url = server.url_for("cdc");
    Setup::new(&url, &["--exclude", r"odd\..*"]).assert_clean();
    Setup::new(&url, &["--include", "shop"]).finds("warning", "filters", "\"shop\" matches no");
    Setup::new(&url, &["--exclude", ".*"]).finds("warning", "filters", "no table");

    let mut setup = Setup::new(&url, &[]);
    setup.mends(
        ("warning", "primary keys", "4 tables"),
        Target::Server(server),
    );
    if server.flavor() != Flavor::Mysql9 {
        let advice = |phrase: &str| {
            let fix = setup
                .finds("warning", "foreign keys", "change odd.child, and")
                .fix;
            assert!(
                fix[0].contains(phrase) && !fix.concat().contains("ALTER"),
                "{fix:?}"
            );
        };
        advice("change the rows of odd.child itself");
        server.sql("ALTER TABLE odd.child DROP FOREIGN KEY child_ibfk_1");
        advice("nothing, if the application never changes a key");
        server.sql("ALTER TABLE odd.child DROP FOREIGN KEY `b (``x)`");
    }
    setup.assert_clean();
    server.sql("DROP DATABASE odd");
}
