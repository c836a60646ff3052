import { LangChainInstrumentation } from '@arizeai/openinference-instrumentation-langchain';
import * as callbackManager from '@langchain/core/callbacks/manager';
import { NodeSDK } from '@opentelemetry/sdk-node';
import { registerGpuInstrumentation } from 'opentelemetry-instrumentation-gpu';

// In the background, LangChain's callbacks may start a span beneath another call's parent.
process.env.LANGCHAIN_CALLBACKS_BACKGROUND ??= 'false';

export const sdk = new NodeSDK({ serviceName: 'langchain' });
sdk.start();
// LangChain makes no spans by itself. OpenLLMetry and Langfuse serve as well as OpenInference does here.
new LangChainInstrumentation().manuallyInstrument(callbackManager);

await registerGpuInstrumentation().ready();
