import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { call, type Failure, useAction } from './lib/api.ts';
import logo from './logo.svg';
import { Form, TextField } from './ui/form.tsx';
import { Alert, Copyable, useTitle } from './ui/parts.tsx';

export function SignIn({
  failure,
  onSignedIn,
}: {
  failure?: Failure;
  onSignedIn(session: { user: string }): void;
}): VNode {
  const [key, setKey] = useState('');
  const action = useAction();
  const [behind] = useState(document.title);
  useTitle('Sign in');
  useLayoutEffect(
    () => () => {
      document.title = behind;
    },
    [behind],
  );
  return (
    <main class="sign-in">
      <div class="card padded">
        <img src={logo} alt="" width="40" height="40" />
        <h1>Sign in to daiv</h1>
        {!action.failure && <Alert failure={failure} />}
        <Form
          action={action}
          onSubmit={async () => onSignedIn(await call('POST', '/session', { key }))}
          footer={
            <button type="submit" class="primary">
              Sign in
            </button>
          }
        >
          <TextField label="Dashboard key" value={key} onChange={setKey} placeholder="daiv_dashboard_…" isSecret />
        </Form>
        <p class="muted">No key? Run this on the server. It prints one, and a link that signs you in.</p>
        <Copyable text="daiv keys create NAME --dashboard" />
        <p class="muted">In a clone, where there is no such command:</p>
        <Copyable text="node dist/main.js keys create NAME --dashboard --config config/daiv.yml" />
      </div>
    </main>
  );
}
