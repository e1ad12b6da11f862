use serde_json::{Value, json};

use crate::documents;

fn cluster(name: &str) -> Value {
    json!({"apiVersion": "hansa.dev/v1", "kind": "Cluster", "metadata": {"name": name},
           "spec": {"region": "eu"}})
}

fn refusal(text: &str) -> String {
    documents("body", text.as_bytes(), None).unwrap_err().to_string()
}

#[test]
fn every_form_of_stream_gives_the_same_documents() {
    let (a, b) = (cluster("a"), cluster("b"));
    let bare = |name| json!({"metadata": {"name": name}, "spec": {"region": "eu"}});
    for text in [
        format!("---\n{}---\n# none\n---\n{}", crate::to_yaml(&a).unwrap(), crate::to_yaml(&b).unwrap()),
        format!("{a}{b}"),
        format!("{a}\n---\n{b}\n"),
        json!([a, b]).to_string(),
        json!({"apiVersion": "v1", "kind": "List", "items": [a, b]}).to_string(),
        json!({"apiVersion": "hansa.dev/v1", "kind": "ClusterList", "items": [bare("a"), bare("b")]})
            .to_string(),
    ] {
        assert_eq!(json!(documents("body", text.as_bytes(), None).unwrap()), json!([a, b]), "{text}");
    }
}

#[test]
fn a_thing_defined_twice_is_refused_with_both_places() {
    let text = format!("{}\n{}\n{}\n", cluster("a"), cluster("b"), cluster("a"));
    assert_eq!(refusal(&text), "body:3: cluster a is defined twice: here and at body:1");
}

#[test]
fn a_fault_inside_a_list_has_its_own_line() {
    let text = "kind: List\nitems:\n- apiVersion: hansa.dev/v1\n  kind: Cluster\n  metadata: {name: a}\n  \
                spec:\n    regoin: eu\n";
    assert_eq!(refusal(text), "body:7: items[0].spec.regoin: unknown field `regoin`; did you mean `region`?");
}

#[test]
fn a_stream_with_nothing_in_it_is_refused() {
    for text in ["", "# none\n---\n", "[]", "{\"kind\": \"List\", \"items\": []}"] {
        assert_eq!(refusal(text), "body: holds no document");
    }
}

#[test]
fn a_stream_cannot_name_files() {
    let text = "apiVersion: hansa.dev/v1\nkind: Template\nmetadata: {name: a}\nspec:\n  from: {path: .}\n";
    assert!(refusal(text).starts_with("body:5: spec.from: is read by `hansa apply`"));
}
