use prost_reflect::DynamicMessage;

use crate::format::testing::*;
use crate::format::{FormatKind, Output};
use crate::model::*;
use crate::route::PartitionBy;

fn output() -> Output {
    Output {
        kind: FormatKind::CanalProto,
        ..Output::default()
    }
}

fn decode_as(name: &str, bytes: &prost_reflect::Value) -> DynamicMessage {
    decode(
        &format!("com.alibaba.otter.canal.protocol.{name}"),
        bytes.as_bytes().unwrap(),
    )
}

/// Each entry's header and stored value, in protobuf's text format.
fn entries(sent: &Sent) -> Vec<(String, String)> {
    let field =
        |message: &DynamicMessage, name| message.get_field_by_name(name).unwrap().into_owned();
    let packet = decode("com.alibaba.otter.canal.protocol.Packet", sent.bytes());
    let messages = field(&decode_as("Messages", &field(&packet, "body")), "messages");
    let unpack = |bytes| {
        let entry = decode_as("Entry", bytes);
        let kind = field(&entry, "entryType").as_enum_number().unwrap() as usize;
        let value = decode_as(
            ["TransactionBegin", "RowChange", "TransactionEnd"][kind - 1],
            &field(&entry, "storeValue"),
        );
        (
            field(&entry, "header")
                .as_message()
                .unwrap()
                .to_text_format(),
            value.to_text_format(),
        )
    };
    messages.as_list().unwrap().iter().map(unpack).collect()
}

#[test]
fn without_a_limit_a_large_transaction_still_takes_several_packets() {
    let table = table("a.t", vec![column("n", ColumnKind::Text, "text")], &[]);
    let text = "x".repeat(400_000);
    let after = &[Value::Text(&text)];
    let changes = [Change::Insert { after }];
    let steps = [(); 5].map(|()| Step::Rows(&table, &changes));
    let entry_counts = |max_record_bytes| {
        let output = Output {
            max_record_bytes,
            ..output()
        };
        Vec::from_iter(send(&output, &steps).iter().map(|sent| entries(sent).len()))
    };
    assert_eq!(entry_counts(i32::MAX as usize), [3, 2, 2]);
    assert_eq!(entry_counts(10_000_000), [7]);
}

#[test]
fn a_transaction_is_one_packet_from_begin_to_end() {
    let columns = vec![
        column("id", ColumnKind::BigInt, "bigint"),
        column("n", ColumnKind::Text, "text"),
    ];
    let (before, after) = (
        &[Value::Int(1), Value::Null],
        &[Value::Int(1), Value::Text("")],
    );
    let steps = [Step::Rows(
        &table("a.t", columns, &["id"]),
        &[Change::Update { before, after }],
    )];
    let [sent] = &send(&output(), &steps)[..] else {
        panic!()
    };
    assert_eq!(
        (&sent.bytes()[..3], &sent.bytes()[5..7]),
        (&[0x18, 7, 0x2a][..], &[0x08, 1][..])
    );
    let [begin, rows, end] = &entries(sent)[..] else {
        panic!()
    };
    assert_eq!(
        (&*begin.1, &*end.1),
        ("threadId:7", r#"transactionId:"88""#)
    );
    let header = concat!(
        r#"version:1,logfileName:"binlog.000003",logfileOffset:484,serverId:1,serverenCode:"UTF-8","#,
        r#"executeTime:1767225600000,sourceType:MYSQL,schemaName:"a",tableName:"t",eventLength:60,eventType:UPDATE,"#,
        r#"props:[{key:"rowsCount",value:"1"}]"#,
    );
    let change = concat!(
        r#"tableId:91,eventType:UPDATE,isDdl:false,rowDatas:[{beforeColumns:[ID,"#,
        r#"{index:1,sqlType:2005,name:"n",isNull:true,mysqlType:"text"}],afterColumns:[ID,"#,
        r#"{index:1,sqlType:2005,name:"n",updated:true,isNull:false,mysqlType:"text"}]}]"#,
    );
    let id = r#"{sqlType:-5,name:"id",isKey:true,isNull:false,value:"1",mysqlType:"bigint"}"#;
    assert_eq!(*rows, (header.to_owned(), change.replace("ID", id)));
}

#[test]
fn ddl_has_no_begin_or_end() {
    let sent = send(
        &output(),
        &[Step::Statement(&statement(
            StatementKind::DropTable,
            "drop",
        ))],
    );
    let [(_, change)] = &entries(&sent[0])[..] else {
        panic!()
    };
    assert_eq!(
        change,
        r#"eventType:ERASE,isDdl:true,sql:"drop",ddlSchemaName:"other""#
    );
}

#[test]
fn routed_packets_have_a_version_and_rows_only_and_keep_their_order() {
    let mut output = output();
    output.routing.partition_by = Some(PartitionBy::PrimaryKey);
    let rows = [1, 1, 2, 1].map(|id| order(id, "1.00", ""));
    let sent = send(&output, &[Step::Rows(&orders(), &inserts(&rows))]);
    let count = |sent: &Sent| {
        assert_eq!(sent.bytes()[..5], [0x10, 1, 0x18, 7, 0x2a]);
        let [(_, change)] = &entries(sent)[..] else {
            panic!()
        };
        change.matches("afterColumns").count()
    };
    assert_eq!(sent.iter().map(count).collect::<Vec<_>>(), [2, 1, 1]);
}

#[test]
fn records_are_split_to_fit_and_only_a_lone_row_is_oversized() {
    let large = "x".repeat(3000);
    let rows: Vec<_> = (0..100)
        .map(|id| {
            order(
                id,
                "1.00",
                if id == 77 {
                    &large
                } else {
                    &large[..id as usize]
                },
            )
        })
        .collect();
    let sent = send(
        &Output {
            max_record_bytes: 1500,
            ..output()
        },
        &[Step::Rows(&orders(), &inserts(&rows))],
    );
    let all: String = sent
        .iter()
        .flat_map(entries)
        .map(|(_, value)| value)
        .collect();
    let ids = all
        .split(r#"isKey:true,updated:true,isNull:false,value:""#)
        .skip(1);
    assert!(
        ids.map(|rest| rest.split('"').next().unwrap())
            .eq((0..100).map(|id| id.to_string()))
    );
    assert!(
        sent.iter()
            .all(|s| s.oversized.is_some() == (s.bytes().len() > 1500))
    );
    assert_eq!(
        sent.iter()
            .filter_map(|s| s.oversized.as_deref())
            .collect::<Vec<_>>(),
        ["shop.orders id=77"]
    );
}
